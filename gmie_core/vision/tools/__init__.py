"""What is done with a backbone besides embedding: heat maps and export."""
