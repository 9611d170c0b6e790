"""The checks that need the checkout, this machine or a resolver, and so are in no step."""
