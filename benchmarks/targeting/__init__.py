"""How well campaigns rank users, against rivals that are run beside them."""
