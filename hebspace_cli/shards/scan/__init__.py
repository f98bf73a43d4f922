"""`hebspace scan`: how damaged a corpus is, from a random sample of its rows."""
