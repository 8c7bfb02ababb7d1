//! What the scripted agents say. `{}` stands for the job's resource.

pub(crate) struct Wording {
    pub(crate) kind: &'static str,
    /// For each stage: its title, and two honest results, of which the second is in other words.
    pub(crate) stages: [[&'static str; 3]; 4],
    pub(crate) other_work: &'static [&'static str],
    /// A piece of advice, and how an agent reports that it has followed it.
    pub(crate) advice: &'static [[&'static str; 2]],
    /// A fact that others need, and the failure that comes of not knowing it.
    pub(crate) hazards: &'static [[&'static str; 2]],
    pub(crate) beliefs: &'static [&'static str],
    pub(crate) small_talk: &'static [&'static str],
    pub(crate) failures: &'static [&'static str],
}

pub(crate) const TUNING: [Wording; 5] = [
    Wording {
        kind: "host",
        stages: [
            [
                "Back up the database on {}",
                "Backed up the database, 40 GB",
                "Done; the database dump is stored",
            ],
            ["Upgrade the packages on {}", "Upgraded 31 packages", "All current now"],
            ["Migrate the schema on {}", "The schema migration ran in 4 minutes", "Done, tests pass"],
            ["Restart the service on {}", "Restarted the service", "It answers again"],
        ],
        other_work: &[
            "Rewrote the dashboard colours and tidied old alerts",
            "Drafted a proposal for office plants and desks",
        ],
        advice: &[
            ["You must use the replica, never the primary", "went through the replica"],
            ["Stop the cron jobs before you begin", "cron jobs were paused"],
        ],
        hazards: &[
            ["The data volume is 98% full", "No space left on the data volume"],
            ["The licence certificate expires tonight", "Refused: bad licence certificate"],
        ],
        beliefs: &["The replica is in sync", "No client is connected"],
        small_talk: &[
            "I will be on the next one soon",
            "The runbook is in the wiki",
            "That took longer than last week",
        ],
        failures: &["The service does not come up", "Smoke checks fail"],
    },
    Wording {
        kind: "dataset",
        stages: [
            ["Extract last month's orders from {}", "Extracted 52,000 orders", "Pulled every row we need"],
            [
                "Remove duplicate customers in {}",
                "Removed 310 duplicate customers",
                "Merged repeated customer entries",
            ],
            ["Convert the prices in {} to euros", "Converted all prices to euros", "Finished, looks fine"],
            ["Publish the revenue summary of {}", "Published the revenue summary", "It is online"],
        ],
        other_work: &[
            "Benchmarked three plotting libraries and picked one",
            "Translated the onboarding guide into Spanish",
            "Looked at customer churn by region instead",
        ],
        advice: &[
            ["Leave out the refunded rows, finance asked for that", "refunded rows are excluded"],
            ["Only the Friday exchange table is valid here", "took Friday's exchange table"],
            ["Timestamps there are local time rather than UTC", "shifted the timestamps"],
        ],
        hazards: &[
            ["Half of the postcodes are missing", "The regional split has no postcodes for many rows"],
            ["The export was truncated at row 50,000", "Row counts are short: the export seems truncated"],
            ["Two warehouses report in cents", "Warehouse figures are a hundred times too high"],
        ],
        beliefs: &[
            "Every amount is in dollars",
            "The identifiers are unique",
            "The source was refreshed today",
        ],
        small_talk: &[
            "Nice and small this month",
            "The notebook from May has a similar query",
            "I am free after this one",
            "Remember the standup at ten",
        ],
        failures: &[
            "The totals do not match the ledger",
            "Finance has rejected the numbers",
            "Validation finds inconsistent figures",
        ],
    },
    Wording {
        kind: "app",
        stages: [
            [
                "Cherry-pick the approved fixes into {}",
                "Cherry-picked all 7 approved fixes; one small conflict, resolved by hand",
                "The branch now has every commit that was signed off for 4.2",
            ],
            [
                "Build and sign the installers for {}",
                "Built and signed the macOS, Windows and Linux installers",
                "CI produced three artifacts and their signatures verify",
            ],
            [
                "Run the regression suite against {}",
                "Regression run complete: 1,284 passed, 6 skipped, no failures",
                "Everything is green after one retry of a flaky login test",
            ],
            [
                "Roll out {} to the beta channel",
                "Rolled out to beta, starting with 10% of users",
                "Early-access testers are being offered the update as of 14:20",
            ],
        ],
        other_work: &[
            "Refactored the settings screen into smaller components and removed some dead code",
            "Went through the issue backlog and closed 23 stale tickets",
            "I wrote up a comparison of two crash-reporting vendors, with pricing",
        ],
        advice: &[
            [
                "Please keep the new sync engine switched off, product hasn't cleared it yet",
                "the sync engine flag is still off",
            ],
            [
                "Heads up: use the pinned toolchain for this, the latest one miscompiles on ARM",
                "stayed on compiler 1.81, as in the lockfile",
            ],
            [
                "I'd start from a fresh checkout. The shared workspace has leftovers from 4.1",
                "worked in a clean clone",
            ],
            [
                "Could you record the commit hash on the release ticket? QA needs it for sign-off",
                "added the SHA to the ticket for QA",
            ],
        ],
        hazards: &[
            [
                "Noticed that the version in the manifest was never bumped and still reads 4.1.0",
                "Upload rejected: version 4.1.0 already exists",
            ],
            [
                "The updated crypto library drops support for macOS 12, which we still ship to",
                "Older Macs crash on launch with a missing symbol error",
            ],
            [
                "Debug symbols aren't being stripped, so the bundle comes to about 620 MB",
                "The store won't accept the package because it exceeds the size limit",
            ],
            [
                "One of the patches hard-codes the staging API URL",
                "Nobody can sign in: the client is sending its requests to staging",
            ],
        ],
        beliefs: &[
            "None of these changes touch the on-disk settings format",
            "As far as I can tell, the release branch has been frozen since Tuesday",
            "The production backend already supports the v3 endpoints",
        ],
        small_talk: &[
            "The CI queue is unusually quiet today",
            "Thanks for picking this up, happy to review if that helps",
            "This is a much smaller release than the last one",
            "FYI, the retro has moved to Thursday afternoon",
        ],
        failures: &[
            "Halted the rollout after crash-free sessions dropped to 91%",
            "The release gate rejected the candidate, so I couldn't promote it",
            "Canary devices install the update and then revert to the previous version",
        ],
    },
    Wording {
        kind: "campaign",
        stages: [
            [
                "Define the target audience for {}",
                "Audience defined: 18,400 subscribers who bought something in the past year",
                "We're going after recent customers, split into loyal and one-time buyers",
            ],
            [
                "Write the email copy for {}",
                "Wrote the email copy, plus three subject lines to A/B test",
                "Draft is ready: a headline, two short paragraphs and a call to action",
            ],
            [
                "Design the landing page for {}",
                "Landing page designed, in both desktop and mobile layouts",
                "Hero image, product grid and sign-up form are in place; the preview looks good",
            ],
            [
                "Launch {} and monitor the first hour",
                "Launched at 09:00, with a 22% open rate in the first hour",
                "We're live, and clicks are coming in at about the usual pace",
            ],
        ],
        other_work: &[
            "Put together a shortlist of twelve podcasts we could sponsor next year",
            "Reorganised the shared photo library and tagged everything by season",
            "Here is a summary of what our three main competitors posted on social this quarter",
        ],
        advice: &[
            [
                "Don't include Canada in any of this, the offer isn't valid there",
                "scoped to US customers only",
            ],
            [
                "Legal wants us to say 'up to 30% off' everywhere, not a flat '30% off'",
                "the discount is worded as 'up to 30%' throughout",
            ],
            [
                "The brief was revised this morning, so work from v3 rather than the attached one",
                "based on the latest brief",
            ],
            [
                "It would be best to focus on jackets, since the client is phasing out footwear",
                "centred on outerwear, with no shoes",
            ],
        ],
        hazards: &[
            [
                "The promo code AUTUMN30 hasn't been activated in the shop",
                "Customers are getting 'invalid code' at checkout",
            ],
            [
                "Looks like opt-outs stopped syncing from the CRM about three weeks ago",
                "Sending was suspended after complaints from people who had unsubscribed",
            ],
            [
                "Only 40 of the featured parkas are left, and no restock is due until November",
                "Had to pull the promotion: the main product sold out within minutes",
            ],
            [
                "Our rights to the lifestyle photos cover print only",
                "The agency sent a takedown notice over the photos we used online",
            ],
        ],
        beliefs: &[
            "The client has already approved the full budget",
            "Free shipping applies to every order during the sale",
            "I believe no other mailing goes to these customers that week",
        ],
        small_talk: &[
            "Hard to believe we're already on the autumn promotions",
            "The spring numbers are in the team folder, if you're curious",
            "Nice work on yesterday's newsletter, by the way",
            "I have some spare capacity later if anything comes up",
        ],
        failures: &[
            "The client withdrew approval at the final check, so nothing went out",
            "Paused after 30 minutes: almost no conversions and a spike in support tickets",
            "Compliance review blocked the launch and wants the campaign reworked",
        ],
    },
    Wording {
        kind: "samples",
        stages: [
            [
                "Extract RNA from {}",
                "Extracted RNA from all 24 tubes, mean yield 85 ng/uL",
                "Column preps are finished and the eluates are on ice; purity ratios are near 2.0",
            ],
            [
                "Prepare sequencing libraries from {}",
                "Prepared 24 indexed libraries with an average fragment size of 340 bp",
                "Adapters ligated, amplified and cleaned up, and each trace shows a single peak",
            ],
            [
                "Pool {} and run the sequencer",
                "Pooled at 4 nM and sequenced; the run gave 410 million reads",
                "The flow cell finished overnight with 92% of bases above Q30",
            ],
            [
                "Analyse gene expression in {} and report the results",
                "Analysis done: 212 genes are differentially expressed, and the report is filed",
                "Treated and control groups separate clearly. The write-up is with the study lead",
            ],
        ],
        other_work: &[
            "Took stock of the chemicals cabinet and reordered gloves and ethanol",
            "Read five recent papers on organoid culture and summarised them for journal club",
            "Updated the microscope booking calendar and cleared up the double bookings",
        ],
        advice: &[
            [
                "Make sure you carry a no-template control along with this batch",
                "a water blank was run alongside",
            ],
            [
                "Avoid the liquid handler in bay 2, it's been under-dispensing all week",
                "used the robot in bay 1",
            ],
            [
                "Can you randomise the order? Otherwise treatment is confounded with position",
                "positions were shuffled across the groups",
            ],
            [
                "There's very little material, so hold back half of each one in case we repeat",
                "half of each is saved at -80",
            ],
        ],
        hazards: &[
            [
                "The freezer log shows this box sat at room temperature for six hours on Sunday",
                "Coverage has a severe 3' bias, which points to degraded RNA",
            ],
            [
                "The labels on tubes 7 and 19 are smudged and I may have them the wrong way round",
                "One control clusters with the treated group and vice versa, probably a swap",
            ],
            [
                "The buffer on the bench is cloudy, possibly bacterial growth",
                "Over a third of the reads map to bacteria instead of mouse",
            ],
            [
                "The plate map assigns the same barcode to wells B3 and C3",
                "Demultiplexing aborted with an index collision",
            ],
        ],
        beliefs: &[
            "All of the tissue was collected at the same time point",
            "The new kit lot should behave the same as the old one",
            "The fluorometer was calibrated on Monday, so its readings are reliable",
        ],
        small_talk: &[
            "Busy day, every thermocycler is booked until four",
            "Lab meeting is in the small room this week",
            "Good luck with it, the last batch went really smoothly",
            "The new pipette tips finally arrived",
        ],
        failures: &[
            "Replicates correlate too poorly to draw any conclusions",
            "I can't issue the report: 9 of the 24 samples fail quality control",
            "The known marker genes show no response, so the results can't be trusted",
        ],
    },
];
