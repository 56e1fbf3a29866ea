"""Items of news, the message that they make, and its way to people. Nothing here opens the store."""
