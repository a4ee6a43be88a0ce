"""The kinds of encoder that a backbone is made of, one in each file."""
