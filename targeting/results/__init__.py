"""What came of published segments: hold-outs, conversions and uplift."""
