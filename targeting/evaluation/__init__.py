"""How well scores rank users, and what chance each score stands for."""
