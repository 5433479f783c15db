allot_target(allot_config FOLDERS config USES allot_schema)
