# How the notes of a release group its pull requests.
changelog:
  categories:
    - title: Added
      labels: [enhancement]
    - title: Fixed
      labels: [bug]
    - title: Other changes
      labels: ["*"]
