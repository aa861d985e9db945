"""Tests of the server, the fleets and the viewer."""
