path: null       # a corpus folder or its metadata file; the bundled demo if not given
layout: auto     # what three columns mean: ljspeech, piper or filelist
language: en-us  # an eSpeak NG language
cache_dir: null  # for prepared features; the user's cache folder if not given
trim: true       # cut the silence at each clip's ends
level: true      # bring every clip's speech to one loudness
