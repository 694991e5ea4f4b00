# The row that `dsh plugin add` puts in a profile. It offloads nothing until a patch sets `file` and `offload`.
- insert:
    - id: toolfleet
      name: toolfleet/dsh
      config:
        offload: []
