from cyberlab.cli import main

main(prog_name="cyberlab")
