# Ray's dashboard process asks cloud metadata addresses where it runs, unless its home folder holds this file.
{}
