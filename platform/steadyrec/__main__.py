from steadyrec.cli.app import main

main()
