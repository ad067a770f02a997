from es_cfd_plugin.cli import main

main(prog_name="es-cfd")
