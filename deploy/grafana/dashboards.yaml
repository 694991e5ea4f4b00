apiVersion: 1
providers:
  - name: toolfleet
    type: file
    options: { path: /etc/toolfleet }
