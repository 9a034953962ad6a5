# English. `Language`, in ../language.py, explains each key.
function_words: >-
  a an the this that these those it its they their them there here which who whose where
  is are was were be been being has have had does do can will would 's
  and or but also as well too both either however though although while yet so then
  of in on at to for from by with within into than
connectives: and but with that which who while although though however yet where because
subordinators: if although though while when whenever because since despite as whether unless for
verbs: >-
  is are was were has have had does do can will must 's comes offers provides serves features
  includes contains costs needs makes gives looks sits stands weighs measures holds fits runs uses
personal: i me my we us our you your
people: men women boys girls kids children ladies babies toddlers teens adults mens womens
conjunction: and

pronoun: It
forms: [singular, plural]
head: last
prepositions: with without in of for by on
endings:
  - ["(ss|us|sis|['’]s)$|^(canvas|lens|gas|atlas|thermos|cosmos|series|christmas)$", singular]
  - ["..s$", plural]

naming: "This is {name}."
openings:
  - "The {name}[ from {maker}] <is|are> part of our {range} range."
  - "The {name} <is|are> from {maker}."
  - "<This is|These are> the {name}."
  - "<This|These> {thing}[ from {maker}] <is|are> designed for {audience}."
  - "<This|These> {thing} <is|are> from {maker}."
  - "<This is a|These are> {thing}."
sequels:
  range: "<It is|They are> part of our {range} range."
  maker: "<It is|They are> from {maker}."
  audience: "<It is|They are> designed for {audience}."
  colour: "<It comes|They come> in {colour}."
fact: "The {column} is {value}."
paraphrases:
  "The {name}[ from {maker}] <is|are> part of our {range} range.":
    - "The {name}[ by {maker}] <belongs|belong> to our {range} range."
    - "Meet the {name}[ by {maker}], from our {range} collection."
    - "Our {range} collection includes the {name}[ from {maker}]."
    - "From our {range} range <comes|come> the {name}[ by {maker}]."
    - "You will find the {name}[ by {maker}] in our {range} collection."
    - "Discover the {name}[ from {maker}] in our {range} range."
    - "<This is|These are> the {name}[ by {maker}], part of our {range} collection."
  "The {name} <is|are> from {maker}.":
    - "<This is|These are> the {name} by {maker}."
    - "Meet the {name}, by {maker}."
    - "From {maker} <comes|come> the {name}."
    - "Discover the {name} from {maker}."
  "<This is|These are> the {name}.": ["Meet the {name}.", "Discover the {name}.", "Here <is|are> the {name}.", "Introducing the {name}."]
  "<This|These> {thing}[ from {maker}] <is|are> designed for {audience}.":
    - "<This|These> {thing}[ by {maker}] <is|are> made for {audience}."
    - "Designed for {audience}: <this|these> {thing}[ from {maker}]."
    - "Discover <this|these> {thing} for {audience}[, by {maker}]."
    - "For {audience}, we have <this|these> {thing}[ from {maker}]."
  "<This|These> {thing} <is|are> from {maker}.":
    - "<This|These> {thing} <is|are> by {maker}."
    - "From {maker} <comes this|come these> {thing}."
    - "Discover <this|these> {thing} from {maker}."
    - "Take a look at <this|these> {thing} by {maker}."
  "<This is a|These are> {thing}.": ["Discover <this|these> {thing}.", "Take a look at <this|these> {thing}."]
  "<It is|They are> part of our {range} range.": ["<It belongs|They belong> to our {range} collection."]
  "<It is|They are> from {maker}.": ["The brand is {maker}."]
  "<It is|They are> designed for {audience}.": ["<It is|They are> made for {audience}."]
  "<It comes|They come> in {colour}.": ["<It is|They are> offered in {colour}.", "Find <it|them> in {colour}."]
