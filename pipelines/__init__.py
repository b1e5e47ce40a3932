"""Pipeline definitions, the orchestrator and the command line. Installed as `cganuc_tf.pipelines`."""
