"""What action.yml runs: measure a pull request against its base, and tell GitHub the result."""
