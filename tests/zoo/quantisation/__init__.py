"""Float models against their quantised versions, with and without a planted fault."""
