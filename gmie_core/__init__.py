"""The GMIE-FSCIL method and the vision code. Knows no web, database or queue."""
