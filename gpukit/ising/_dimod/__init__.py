"""`anneal` for the programs of dimod, which only this package imports."""
