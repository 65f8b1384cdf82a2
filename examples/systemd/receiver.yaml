# Restarts a systemd service when it hangs, which systemd cannot detect. The collector stops the
# service's whole process tree, waits until the GPUs are free, and asks systemd to start it again.
# Pass this file as a second --config, after a file with exporters such as ../terminal.yaml.
# The collector needs --feature-gates=receiver.device_health.actions.
receivers:
  device_health:
    watchdog:
      targets:
        - id: trainer
          # A job that exits with status 0 has finished, and is not restarted. Use `service` for a server.
          kind: job
          devices: [all]
          process:
            pid_file: ${env:TRAINER_DIR:-/var/lib/trainer}/pid
            user: ${env:TRAINER_USER:-ml}
          progress:
            file: ${env:TRAINER_DIR:-/var/lib/trainer}/log
            match: 'step \d+'
          stall_timeout: ${env:STALL_TIMEOUT:-5m}
          startup_grace: ${env:STARTUP_GRACE:-10m}
          restart:
            stop: true
            command: [systemctl, restart, trainer]
