"""SVC, NuSVC, SVR, NuSVR and OneClassSVM."""
