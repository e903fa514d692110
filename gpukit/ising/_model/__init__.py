"""Ising models: what users give, and the forms that the engines take."""
