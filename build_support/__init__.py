"""What `setup.py` needs in order to find a CUDA compiler, or to have pip fetch one."""
