"""Runs a sandboxed copy of the trainer ahead of it, which tells the mount what will be read.

In the trainer    loaders    sees each draw of a DataLoader
                  escort     keeps a copy running for one pass, within a budget
                  lookup     asks a copy for the files of given samples
                  process    forks a copy, and talks to it
In the copy       runner     draws ahead, and reports to the mount
                  samples    takes each sample through its attempts
                  tracer     finds a sample's files; renaming finds those that are named alike
                  follower   finds its ranges, from its attempts and what sites has learnt of open_files
                  caller     calls the dataset, and stops it
                  traps      catches what the dataset does, for opens, reads and mappings
                  sandbox    cuts it off; seccomp has the allow-list

`feedfs run` carries this folder and _mounts.py, so it must import nothing else of the package.
docs/prefetch.md explains it.
"""
