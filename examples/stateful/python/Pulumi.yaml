name: stateful
description: Nodes with encrypted and local disks
runtime:
  name: python
  options:
    virtualenv: venv
