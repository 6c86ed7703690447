"""The protobuf level: parsing, containers, lossless rewrites and conversion to the model."""
