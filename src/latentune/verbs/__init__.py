"""The public functions. Each checks its arguments, opens its inputs, and calls the layers below."""
