"""Words of general English that claim nothing by themselves.

A word that is in none of these lists and not in the row is a claim, which the entailment model must
find supported. Words are compared by their stems, so one form of each is enough.
"""

# These two add to the lists in text/languages/en.yaml, because a text from elsewhere is judged more
# leniently than a training text is cut.
MORE_FUNCTION_WORDS = """
some any each every all other another such same own he she him her his mine yours itself yourself
one ones whom what when why how whatever whether wherever whenever am having did done could shall
should may might must 're 've 'll 'd 'm let onto about around across along alongside among amid
through throughout over under up down out off upon between towards toward per via like if whilst
whereas because since therefore thus plus moreover furthermore additionally meanwhile despite
unfortunately sadly very quite rather just only even still again already ever always now currently
more most much many really truly simply fairly somewhat pretty indeed right please thanks else once
away s behind before after beyond ahead above below past until till during against besides together
fully entirely completely totally especially particularly nearly almost enough sometimes often soon
anything everything something anyone everyone someone anywhere everywhere
""".split()
MORE_CONNECTIVES = """
whilst whereas so without whose when plus featuring offering serving boasting
""".split()

NEGATIONS = """
no not n't cannot never none nothing nowhere neither nor without lack lacks lacking non
""".split()

PRONOUNS = "it its he his she her they their this these".split()

# A verb follows each of these.
BEFORE_A_VERB = "you we i 'll will would could should 'd".split()
# A word that opens a sentence and is followed by one of these is an imperative.
AFTER_AN_IMPERATIVE = """
the this these your yourself it them us into to up out off away back down through along around
""".split()

# Verbs and nouns that tie a fact to its subject, or that say no more than "thing".
LINKING_WORDS = """
offer provide serve feature include come came boast sport hold held carry contain bring brought give
gave given get got make made take took keep kept put set sit sat lie lay stand stood go goes went
gone find found locate situate base call name know known list describe present introduce receive
earn enjoy deliver pack equip finish complete combine add use show run measure total available note
mean belong remain become consist comprise house craft design create build built tuck
nestle position place spot venue establishment location area site setting address item product piece
model option choice pick version edition kind type sort style variety category range thing way side
part number amount level overall full whole entire detail colour color shade hue tone pattern
customer guest visitor diner patron buyer shopper user reader people person crowd pay paid cost
price sell sold sale spend require ask allow let mark reach rank role post opening case form line
unit package body frame size figure count sum value class inside outside overview summary
information spec specification fact point aspect element
""".split()

# Opinions, and the address to the reader that goes with them. None of it can be checked.
PRAISE = """
good better best great excellent superb fine finest nice lovely beautiful gorgeous stunning handsome
wonderful marvellous fantastic fabulous amazing awesome brilliant splendid magnificent terrific
outstanding exceptional extraordinary remarkable incredible impressive spectacular sensational
perfect ideal ultimate superior supreme special unique distinctive exquisite sublime glorious
attractive appealing charming delightful pleasant pleasing pleasure enjoyable inviting tempting
irresistible enchanting captivating compelling engaging gripping exciting thrilling inspiring
fascinating intriguing interesting entertaining memorable unforgettable satisfying rewarding elegant
graceful stylish chic smart sleek sharp trendy fashionable classy classic timeless iconic
sophisticated refined tasteful polished understated subtle minimal bold striking eye catching
vibrant vivid lively cheerful playful fun cute sweet cool fresh crisp clean neat rich bright
brighten simple easy ease effortless straightforward fuss hassle handy convenient practical useful
versatile sensible reliable dependable trusty capable solid decent generous ample proper real true
sure comfortable comfy comfort cosy cozy snug relax laid back casual homely peaceful restful
delicious tasty flavourful flavorful delectable mouthwatering hearty refreshing favourite favorite
beloved love adore admire appreciate like happy glad proud joy delight treat essential staple gem
treasure winner hit standout highlight star hero companion friend dream charm character flair appeal
elegance beauty personality confidence confident polish touch twist statement impression entrance
difference vibe feel felt look mood spirit atmosphere experience quality worth worthy deserve
recommend suit flatter shine stand elevate enhance upgrade refresh transform complement lift impress
inspire indulge savour savor unwind escape retreat getaway haven meet discover explore try visit
head stop drop come welcome hello say see check choose buy order shop book grab reach turn want need
wish seek search imagine think consider expect miss wait await help start step top dress wear pair
team match mix rely count settle stay live work play ready today tonight tomorrow day night morning
afternoon evening weekend everyday daily time moment year season spring summer autumn winter
occasion life lifestyle routine adventure journey trip outing active busy lazy new next long little
bit lot plenty further absolutely definitely certainly surely wardrobe collection home addition must
heart job trick roomy spacious airy breezy mellow soothing calm serene tranquil idyllic picturesque
quaint luxurious luxury lavish opulent plush grand majestic dazzling radiant dreamy magical romantic
dapper snazzy jaunty quirky whimsical edgy modest humble honest warmth gentle nifty clever savvy
ingenious thoughtful careful considered balanced harmonious seamless flawless faultless impeccable
powerful mighty dynamic energetic spirited zesty sumptuous luscious scrumptious yummy divine
heavenly moving touching poignant riveting absorbing immersive vivacious noteworthy notable
worthwhile respectable serious genuinely utter total unbeatable unmissable unrivalled unmatched
undeniable effortlessly instantly endless countless myriad various opportunity chance challenge
career future goal ambition success possibility potential promise idea inspiration imagination
creativity passion enthusiasm excitement energy magic wonder surprise taste sense feeling emotion
mind soul hand attention interest care thought memory story world smile cheer celebration party
gathering gift luck secret answer solution reason purpose plan task change advantage benefit edge
boost lead power performance presence attitude sophistication simplicity grace glamour allure
splendour ambience ambiance flourish pop splash dash hint feast breath rest deal partner ally
workhorse rounder lover fan enthusiast connoisseur adventurer explorer traveller everybody table
road apply join hear tell talk speak call contact enquire inquire learn read browse arrange fancy
hope believe trust guess bet prefer decide forget remember regret disappoint worry hesitate
compromise sacrifice skimp spoil pamper please satisfy thrill excite wow amaze dazzle attract draw
catch caught capture steal spark ignite unleash unlock embrace embody exude evoke radiate reflect
express showcase display reveal celebrate raise toast share gather invite beckon greet lend prove
ensure happen seem appear sound arrive return leave left continue move slip slide drift roll toss
pull push pack tick punch beat anchor adorn liven freshen spruce soak dive wander stroll linger
pause breathe sip pour wake tackle manage cope achieve succeed thrive grow improve enrich simplify
strike struck blend marry mingle fill crown earn hire
""".split()

# Words of the two lists above that name a thing when they are counted, as in "it has a lift".
THINGS = """
case table book top dress shop gift stand frame lift lead fan suit pack house star crown anchor
slide punch road party team hand post guest spot cover
""".split()

# After one of these, "with" or "for" begins advice, as in "great with jeans" or "ideal for gifts".
ADVICE_WITH = "pair team match mix wear go goes style serve enjoy great good perfect well".split()
ADVICE_FOR = """
perfect ideal great good excellent ready made choice pick option companion right handy
""".split()

# A yes/no column with such a name says what the subject is, and not what it has.
ADJECTIVES = """
remote new open online active vegan halal kosher indoor outdoor private public mobile digital manual
smart organic fresh frozen rare unisex legal local original rental
""".split()

# Words that a stemmer does not join to the noun that a column would be named by.
NOUNS = {
    **dict.fromkeys(["weigh", "weighs", "weighing", "weighed"], "weight"),
    **{"wide": "width", "born": "birth", "died": "death"},
    **dict.fromkeys(["begin", "begins", "began", "begun", "beginning"], "start"),
}

_SMALL_NUMBERS = """
zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen
sixteen seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety
""".split()
NUMBER_WORDS = dict(zip(_SMALL_NUMBERS, [*range(20), *range(20, 100, 10)], strict=True))
SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}

# Regular expressions for a comparison before a number.
LESS = "less than|fewer than|lower than|under|below|no more than|at most|maximum of|<"
MORE = "more than|greater than|higher than|over|above|at least|upwards of|minimum of|>"

# For each thing that is measured, its units, and for each unit its spellings.
UNITS = {
    "money": "£ gbp pound sterling, $ usd dollar cad aud, € eur euro, ¥ jpy yen, ₹ inr rupee rs, "
    "chf franc, cent, pence",
    "length": "mm millimetre millimeter, cm centimetre centimeter, m metre meter, "
    "km kilometre kilometer, inch inches, ft foot feet, yd yard, mi mile",
    "weight": "mg milligram, g gram gramme, kg kilogram kilo, tonne ton, oz ounce, lb lbs pound",
    "volume": "ml millilitre milliliter, cl centilitre, l litre liter, gallon, pint",
    "time": "sec second, min mins minute, h hr hrs hour hourly, day daily night nightly, "
    "week weekly pw, month monthly pcm, yr year yearly annual annually annum",
    "data": "kb kilobyte, mb megabyte, gb gigabyte, tb terabyte",
    "power": "w watt, kw kilowatt, hp bhp horsepower",
    "charge": "mah, ah, wh, kwh",
    "frequency": "hz hertz, khz, mhz, ghz",
    "speed": "mph, kph kmh, knot",
    "voltage": "volt",
    "temperature": "celsius, fahrenheit",
    "area": "sqm, sqft, acre, hectare",
    "share": "% percent",
}
