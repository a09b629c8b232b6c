"""Monarchs' names in several languages, after which a Roman numeral is an ordinal."""

QUEENS = (
    "Ann[ae]|Catalina|Caterina|Catherine|Cleopatra|[EÉ]li[sz]abeth|Elisabetta|Isabel(?:la|le)?|"
    "Juana|Katharina|Margrethe|Mar[ií][ae]|Mary|Екатерина|Елизавета"
)
_KINGS = (
    "Alexander|Alfonso|Amenhotep|Benedi[ck]t|Boniface|Carlo|Carlos|Charles|Christian|Clement|"
    "Constantine|Darius|David|Edward|Emanuele|Enri(?:co|que)|Federico|Felipe|Ferdinand|Fernando|"
    "Filippo|Francis|François|Frederick|Friedrich|George?|Gregory?|Gustav|Harald|Heinrich|Henr[iy]|"
    "Innocent|Ivan|James|João|John|Joseph|Juan|Julius|Kar[eo]?l|Konrad|Leo|Leopold|Lodewijk|Louis|"
    "Ludwig|Lu[ií]s|Luigi|Maximilian|Mehmed|Napol[eé]on|Nicholas|Otto|Paolo|Paul|Pedro|Peter|"
    "Philip|Philippe?|P[ií]o|Pius|Ramesses|Ramses|Richard|Robert|Rudolf|Thutmose|Urban|Wilhelm|"
    "Willem|William|Александр|Иван|Карл|Николай|Павел|П[её]тр"
)
MONARCHS = f"{_KINGS}|{QUEENS}"
