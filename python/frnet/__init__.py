"""FRNet in Python: the network in PyTorch, its training, and a NumPy oracle for the Rust code.

Import the module that you need. This one loads none of them, as PyTorch takes seconds to import.
"""
