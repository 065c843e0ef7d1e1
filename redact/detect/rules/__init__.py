"""The built-in secret rules. Each `SecretRule` in a module of this folder is found and applied.

A pattern begins with a literal where it can, since `re` skips ahead to those at speed.
"""
