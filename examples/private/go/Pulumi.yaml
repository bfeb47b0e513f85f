name: private
description: A fully private, regulated cluster
runtime: go
