"""The compiled part of ivlab. It is a package of its own, so that the command starts without scikit-learn."""
