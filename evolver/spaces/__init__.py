"""An environment's spaces, read once as flat inputs and actions."""
