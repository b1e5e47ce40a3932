"""Pipeline steps with typed inputs, outputs and parameters. Installed as `cganuc_tf.components`."""
