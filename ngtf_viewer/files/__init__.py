"""Reading and writing bytes: files, archives, encodings and safe output."""
