# Loads the dashboards that lie beside this file.
apiVersion: 1

providers:
  - name: Weir
    type: file
    options:
      path: /etc/grafana/provisioning/dashboards
