"""Training and cross-validation as LIBSVM's `svm-train` does them."""
