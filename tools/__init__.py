"""The makers of the bundled data, and checks that need more than the test suite has."""
