# Writes OUTPUT, which defines find_asset() (see assets.h) over the text files in FOLDER.
file(GLOB names RELATIVE ${FOLDER} ${FOLDER}/*)
set(text "#include \"negotiator/web/assets.h\"\n\nstd::optional<std::string_view> allot::web::find_asset(std::string_view name) {\n")
foreach(name IN LISTS names)
  file(READ ${FOLDER}/${name} contents)
  string(APPEND text "  if (name == \"${name}\") return R\"asset(${contents})asset\";\n")
endforeach()
file(WRITE ${OUTPUT} "${text}  return std::nullopt;\n}\n")
