"""Checks what people upload and puts it in the blob store."""
