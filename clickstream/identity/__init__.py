"""Who is behind a device: sign-ins, and the person that each event belongs to."""
