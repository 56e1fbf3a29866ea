"""The functions that `trodden` exports."""
