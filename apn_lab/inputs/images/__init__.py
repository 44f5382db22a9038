"""Sets of images with their labels, from folders, tables and arrays.

Start at `sources.read_images`, which hands each kind of data to its reader:

    folders       picture files, with classes in subfolders or in a sheet
    tables        one image a row; `table_files` finds the table in a text file
    arrays        named arrays; `array_files` loads them, and `axes` finds how the images lie
    datasets      torchvision's datasets, and lists of images
    pairs         a pair (images, labels)

Each reader makes a `decoding.Source`: a `listing` of the images, and a way to get their pixels.
`labels` puts a sheet's labels in that listing, with `matching` to say which image a row means and
`cells` to spell a class. `pictures` opens one file, and `pixel_range` brings numbers to 8 bits.
"""
