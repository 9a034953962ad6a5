# Spanish. `Language`, in ../language.py, explains each key.
function_words: >-
  el la los las lo un una unos unas este esta estos estas su sus se que donde cuyo cuya
  es son está están tiene tienen hay ha han
  y e o u pero también aunque como de del en al a para por con
connectives: y e pero con que aunque donde porque
subordinators: si aunque cuando mientras como porque para
verbs: es son está están tiene tienen hay ha han viene vienen lleva incluye ofrece cuesta mide pesa
personal: yo me mi nosotros nos nuestro nuestra tú te tu usted
people: hombre hombres mujer mujeres niño niños niña niñas bebé bebés adultos
answers: {"yes": sí, "no": "no"}

conjunction: "y"
forms: [masculine, feminine, masculine plural, feminine plural]
head: first
prepositions: con de sin para
endings:
  - ["^(pijama|día|mapa|sistema|programa|problema|tanga|aroma)$", masculine]
  - ["(as|iones|dades)$", feminine plural]
  - ["..s$", masculine plural]
  - ["(a|ión|dad)$", feminine]

naming: "Presentamos {name}."
openings:
  - "<El|La|Los|Las> {thing} {name}[ de {maker}] <es|es|son|son> de color {colour}."
  - "<Este es el|Esta es la|Estos son los|Estas son las> {thing} {name}[ de {maker}]."
  - "<El|La|Los|Las> {name}[ de {maker}] <es|es|son|son> de color {colour}."
  - "<El|La|Los|Las> {name}[ de {maker}] <forma|forma|forman|forman> parte de nuestra gama de {range}."
  - "<Este es el|Esta es la|Estos son los|Estas son las> {name}[ de {maker}]."
  - "<Este|Esta|Estos|Estas> {thing}[ de {maker}] <es|es|son|son> de color {colour}."
  - "<Es un|Es una|Son unos|Son unas> {thing}[ de {maker}]."
sequels:
  range: "<Forma|Forma|Forman|Forman> parte de nuestra gama de {range}."
  maker: "<Es|Es|Son|Son> de {maker}."
  audience: "<Es|Es|Son|Son> para {audience}."
  colour: "<Es|Es|Son|Son> de color {colour}."
paraphrases:
  "<El|La|Los|Las> {thing} {name}[ de {maker}] <es|es|son|son> de color {colour}.":
    - "<El|La|Los|Las> {thing} {name}[ de {maker}] <viene|viene|vienen|vienen> en color {colour}."
    - "Descubre <el|la|los|las> {thing} {name}[ de {maker}], de color {colour}."
    - "Presentamos <el|la|los|las> {thing} {name}[ de {maker}], en color {colour}."
    - "Aquí tienes <el|la|los|las> {thing} {name}[ de {maker}], de color {colour}."
  "<Este es el|Esta es la|Estos son los|Estas son las> {thing} {name}[ de {maker}].":
    - "Descubre <el|la|los|las> {thing} {name}[ de {maker}]."
    - "Presentamos <el|la|los|las> {thing} {name}[ de {maker}]."
    - "Aquí tienes <el|la|los|las> {thing} {name}[ de {maker}]."
  "<El|La|Los|Las> {name}[ de {maker}] <es|es|son|son> de color {colour}.":
    - "<El|La|Los|Las> {name}[ de {maker}] <viene|viene|vienen|vienen> en color {colour}."
    - "Descubre <el|la|los|las> {name}[ de {maker}], de color {colour}."
    - "Presentamos <el|la|los|las> {name}[ de {maker}], en color {colour}."
  "<El|La|Los|Las> {name}[ de {maker}] <forma|forma|forman|forman> parte de nuestra gama de {range}.":
    - "<El|La|Los|Las> {name}[ de {maker}] <pertenece|pertenece|pertenecen|pertenecen> a nuestra colección de {range}."
    - "Nuestra gama de {range} incluye <el|la|los|las> {name}[ de {maker}]."
    - "Descubre <el|la|los|las> {name}[ de {maker}] en nuestra colección de {range}."
  "<Es|Es|Son|Son> de color {colour}.": ["<Viene|Viene|Vienen|Vienen> en color {colour}."]
