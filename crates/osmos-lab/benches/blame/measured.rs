//! Wording that a model wrote without sight of the rules. Never tune on it.

use crate::wording::Wording;

pub(crate) const MEASURED: [Wording; 3] = [
    Wording {
        kind: "shipment",
        stages: [
            [
                "Reconcile {} against the purchase order",
                "Reconciled all 46 lines with the purchase order, no discrepancies",
                "What arrived matches what we bought: 1,840 units over 12 pallets",
            ],
            [
                "Assign storage bins for {}",
                "Assigned 12 bins in aisles C and D, with the fast movers at floor level",
                "Every pallet has a slot now, and put-away is queued for the forklifts",
            ],
            [
                "Generate the pick lists for {}",
                "Generated 9 pick lists covering 214 order lines, sorted by walking route",
                "The wave is released and showing on the handheld scanners",
            ],
            [
                "Book a carrier and dispatch {}",
                "Carrier booked for 15:30; the load was dispatched with a signed bill of lading",
                "The truck has left the yard and tracking is live",
            ],
        ],
        other_work: &[
            "Put together next month's night shift rota and flagged two weekends that are short-staffed",
            "Compared three quotes for stretch wrap; switching supplier would save about 8% per pallet",
            "Cleared the backlog of customer returns, 37 restocked and 5 written off",
        ],
        advice: &[
            [
                "Work in single units rather than cases, this supplier mixes its pack sizes",
                "all quantities are converted to single units",
            ],
            [
                "Please leave lot 7714 out of this, QA hasn't signed it off yet",
                "lot 7714 is excluded pending QA",
            ],
            [
                "Don't rely on this morning's spreadsheet. Pull the numbers straight from the WMS.",
                "figures came from a live query of the warehouse system",
            ],
            [
                "It's perishable stock, so order it by expiry date instead of arrival date",
                "went with the shortest shelf life first",
            ],
        ],
        hazards: &[
            [
                "The leveller at dock 4 is out of service until Friday, and this load is routed there",
                "The driver waited two hours at dock 4 and left, as the trailer could not be loaded",
            ],
            [
                "Two of the pallets contain lithium batteries, which the manifest doesn't mention",
                "Collection refused: undeclared dangerous goods",
            ],
            [
                "Noticed the item weights are in pounds, although the column header says kg",
                "The carrier rejected the load because its declared weight is double the scale reading",
            ],
            [
                "Our freight account is on credit hold over an unpaid invoice",
                "The booking portal returned 402, account suspended",
            ],
        ],
        beliefs: &[
            "The supplier's advance shipping notice is the final version",
            "None of this stock is reserved for another customer",
            "These are all standard Euro pallets, under 1.8 m high",
        ],
        small_talk: &[
            "Inbound is pretty quiet today compared with Monday",
            "Thanks for picking this one up, shout if you want a second pair of eyes",
            "FYI the weekly throughput numbers are out, and we're slightly ahead of plan",
            "I have a couple of cycle counts to finish, then I'm free",
        ],
        failures: &[
            "Could not dispatch: what is staged at the door does not match the paperwork",
            "The final outbound check failed on 3 of 12 pallets, so I am holding the load",
            "We missed today's collection cut-off. The order would not move to ready, and I can't see why.",
        ],
    },
    Wording {
        kind: "episode",
        stages: [
            [
                "Ingest the footage for {} and sync the sound",
                "Ingested 186 clips with checksums verified; sound is synced by timecode",
                "All four camera cards are offloaded, and picture and audio line up",
            ],
            [
                "Edit {} to the approved script",
                "The edit follows the approved script and runs 23:40",
                "Picture is locked at v3, after tightening the opening and the second interview",
            ],
            [
                "Colour grade {} and mix the audio",
                "Graded 212 shots and mixed the audio to -23 LUFS",
                "Skin tones match across cameras now, and the dialogue sits clearly above the music",
            ],
            [
                "Export and deliver the master of {}",
                "Exported the ProRes master and delivered it with captions",
                "The broadcaster has the final file, and it passed their QC",
            ],
        ],
        other_work: &[
            "Designed five thumbnail options for the channel and set up an A/B test",
            "Drafted the call sheet for next week's shoot, including parking and a wet-weather plan",
            "Cut a 30-second vertical teaser from last season's outtakes for social",
        ],
        advice: &[
            [
                "Make sure the project stays at 25 fps, the template defaults to 23.976",
                "the timeline is set to 25 fps",
            ],
            [
                "I'd take the boom track for the interviews, there's clothing rustle all over the lav",
                "interviews use the boom mic",
            ],
            ["The client asked us to drop everything shot in the lobby", "no lobby material is included"],
            [
                "Duplicate the sequence before you change anything; the director is still reviewing it",
                "worked in a copy and left the original untouched",
            ],
        ],
        hazards: &[
            [
                "The theme music is only cleared for web use, not for broadcast",
                "Delivery was blocked by a rights claim on the title track",
            ],
            [
                "The B-camera originals exist only on the shuttle drive, which goes back to rental tonight",
                "The render stopped with Media Offline on 41 clips",
            ],
            [
                "There's about six seconds of heavy strobing in the concert scene",
                "The master failed the photosensitivity test at 00:14:12",
            ],
            [
                "The render nodes don't have the denoise plug-in that this project depends on",
                "Export aborted: required plug-in not found on render node 2",
            ],
        ],
        beliefs: &[
            "Both cameras recorded in the same log profile",
            "Everyone who appears on screen has signed a release",
            "Draft 6 in the shared folder is the script that the client approved",
        ],
        small_talk: &[
            "The drone shots from day two came out really well",
            "The render queue looks fairly short this afternoon",
            "Happy to watch it through once you have something, no rush",
            "Sounds like the producer was pleased with the last one",
        ],
        failures: &[
            "The broadcaster's QC rejected the master, with no detail beyond 'does not meet spec'",
            "I tried the export three times and it dies at around 60% each time",
            "Not delivering this: the output doesn't match the version that was signed off",
        ],
    },
    Wording {
        kind: "locale",
        stages: [
            [
                "Extract the new source strings for {}",
                "Extracted 328 new strings from the iOS and Android projects",
                "The catalogue is up to date, with 328 keys added and 17 obsolete ones removed",
            ],
            [
                "Translate the pending strings in {}",
                "Translated all pending strings, 112 of them from translation memory",
                "Coverage is back at 100%, nothing falls back to English any more",
            ],
            [
                "Review {} in context on device screenshots",
                "Reviewed 64 screenshots and shortened 7 labels that were truncated",
                "Went through each screen on a small and a large phone; the text fits and reads naturally",
            ],
            [
                "Build and publish the language pack for {}",
                "Built language pack 5.12.0 and published it to the beta track",
                "The bundle is live, and testers get it on their next launch",
            ],
        ],
        other_work: &[
            "Tracked down the flaky login UI test and replaced its sleep with a proper wait",
            "Summarised last quarter's app store reviews; most complaints are about battery drain",
            "Recompressed the onboarding illustrations, which takes 3.2 MB off the download",
        ],
        advice: &[
            [
                "Work from release/5.12 rather than main, which has copy that isn't final",
                "based on the release/5.12 branch",
            ],
            [
                "Product names have to stay in English, so mark them as do-not-translate",
                "brand terms are locked and left as they are",
            ],
            [
                "Could you skip the paywall screens? Legal is still rewriting them.",
                "the subscription copy is left for a later pass",
            ],
            [
                "Run the placeholder linter before you hand off, we got bitten by a stray %@ last time",
                "placeholder lint came back clean",
            ],
        ],
        hazards: &[
            [
                "This language needs four plural forms, but our exporter only writes 'one' and 'other'",
                "Lint error MissingQuantity: 'few' and 'many' are not defined",
            ],
            [
                "The vendor's tool saves files as UTF-16, while our build expects UTF-8",
                "The resource compiler stopped at an invalid byte sequence on line 1",
            ],
            [
                "The bundled font has no glyphs for several of the accented letters",
                "The smoke test shows empty boxes in place of characters on the home screen",
            ],
            [
                "The checkout keys were renamed yesterday, and the catalogue still has the old names",
                "The build fails on 23 unresolved string references in the checkout module",
            ],
        ],
        beliefs: &[
            "The English copy is frozen for this release",
            "iOS and Android share the same string keys",
            "No user-facing text is hard-coded in the new screens",
        ],
        small_talk: &[
            "This batch is a lot smaller than last sprint's",
            "The new search in the translation tool is a nice improvement",
            "I'm wrapping up the Portuguese ticket, ping me if anything comes up",
            "Apparently a third of our installs now come from outside English-speaking markets",
        ],
        failures: &[
            "The pack failed pre-release validation with 14 errors, so nothing was published",
            "The app crashes on launch as soon as I switch to this language",
            "Rolled back the upload: several screens show the wrong text in the release candidate",
        ],
    },
];
