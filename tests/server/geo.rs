//! Places and searches.

use crate::support::{Server, transcript};

fn with_cities(lines: &str) {
    let server = Server::start();
    let mut client = server.client();
    client.check("GEOADD g 2.3522 48.8566 paris -0.1276 51.5072 london 4.3517 50.8503 brussels", ":3");
    client.transcript(lines);
}

#[test]
fn places_are_added_and_read_back() {
    with_cities(
        "
        GEOHASH g paris none            -> [u09tvw0f640 nil]
        GEOPOS g none                   -> [nil-array]
        GEODIST g paris london km       -> 343.6268
        GEODIST g paris paris           -> 0.0000
        GEOADD g XX CH 2 48 paris 0 0 x -> :1
        GEOADD g 0 86 pole              -> -ERR invalid longitude,latitude pair 0.000000,86.000000
        ZCARD g                         -> :3
        ",
    );
}

#[test]
fn searches_are_ordered_and_limited() {
    with_cities(
        "
        GEOSEARCH g FROMMEMBER paris BYRADIUS 300 km DESC       -> [brussels paris]
        GEOSEARCH g FROMLONLAT 0 51 BYBOX 700 200 km ASC        -> [london brussels]
        GEORADIUS_RO g 0 51 20000 mi COUNT 1                    -> [london]
        GEORADIUSBYMEMBER g paris 0 m WITHDIST                  -> [[paris 0.0000]]
        GEOSEARCH g FROMMEMBER none BYRADIUS 1 m                -> -ERR could not decode requested zset member
        GEOSEARCH none FROMMEMBER none BYRADIUS 1 m             -> []
        ",
    );
}

#[test]
fn a_search_crosses_the_date_line() {
    with_cities(
        "
        GEOADD g 179.99 0 west -179.99 0 east
        GEOSEARCH g FROMMEMBER east BYRADIUS 3 km ASC   -> [east west]
        ",
    );
}

#[test]
fn a_result_can_be_stored_even_over_its_source() {
    with_cities(
        "
        GEOSEARCHSTORE near g FROMMEMBER london BYRADIUS 400 km STOREDIST   -> :3
        ZRANGE near 0 -1                                                    -> [london brussels paris]
        GEORADIUS g 0 0 1 km STORE g                                        -> :0
        EXISTS g                                                            -> :0
        ",
    );
}

#[test]
fn a_polygon_holds_only_what_is_within_its_edges() {
    transcript(
        "
        GEOADD p 13.36 38.11 a 15.08 37.5 b 15.9 38.9 past-the-edge 2.35 48.85 far
        GEOSEARCH p BYPOLYGON 4 12 36 17 36 14 39 12 39 ASC WITHDIST  -> [[a 74849.9831] [b 116060.2040]]
        GEOSEARCHSTORE all p BYPOLYGON 3 -179 -80 179 -80 0 85        -> :4
        GEOSEARCH p BYPOLYGON 4 1 1 2 2 3 3      -> -ERR GEOSEARCH BYPOLYGON must have at least 3 vertices
        GEOSEARCH p FROMMEMBER a BYPOLYGON 3 1 1 2 2 3 3              -> -ERR syntax error
        ",
    );
}

#[test]
fn a_polygon_of_many_edges_over_many_places_is_refused() {
    let server = Server::start();
    let mut client = server.client();
    client.run("GEOADD p \"1 1 m{1..20000}\"");
    let search = format!("GEOSEARCH p BYPOLYGON 12000{}", " 0 0 3 0 0 3".repeat(4000));
    client.check(&search, "-ERR the polygon has too many vertices for the number of members near it");
    client.check(&search.replace(" p ", " missing "), "[]");
}
