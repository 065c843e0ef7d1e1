"""Recording and replaying each kind of standard input. `../stdin.py` chooses among them."""
