from lampwright.cli import main

main()
