"""The first picture: the model as its author's layers, in forward order."""
