# Writes OUTPUT, which defines find_asset() (see assets.h) over the text files in assets/ and uplot/ of FOLDER.
file(GLOB files ${FOLDER}/assets/* ${FOLDER}/uplot/*)
set(text "#include \"negotiator/web/assets.h\"\n\nstd::optional<std::string_view> allot::web::find_asset(std::string_view name) {\n")
foreach(file IN LISTS files)
  get_filename_component(name ${file} NAME)
  file(READ ${file} contents)
  string(APPEND text "  if (name == \"${name}\") return R\"asset(${contents})asset\";\n")
endforeach()
file(WRITE ${OUTPUT} "${text}  return std::nullopt;\n}\n")
