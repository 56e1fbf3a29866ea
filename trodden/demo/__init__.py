"""A simulated outdoor shop, with faults and habits planted for Trodden to find."""
