# A service that systemd runs and cannot see hang. The collector stops its whole
# process tree, waits for the GPUs to be free, and has systemd start it again.
# Goes on top of a configuration with exporters, such as ../terminal.yaml, and
# needs --feature-gates=receiver.device_health.actions.
receivers:
  device_health:
    watchdog:
      targets:
        - id: trainer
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
