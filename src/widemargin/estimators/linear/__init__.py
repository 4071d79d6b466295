"""LinearSVC and LinearSVR."""
